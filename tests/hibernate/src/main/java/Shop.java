import jakarta.persistence.OptimisticLockException;
import java.io.IOException;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/**
 * Creates its schema, then sells the items with SKUs 1 to HOT_ITEMS and lists new ones with
 * negative SKUs, until a line arrives on its input. Any failure but a version conflict ends it.
 *
 * <p>Usage: Shop JDBC_URL OPTIMIZER HOT_ITEMS
 */
public class Shop {
    private final SessionFactory sessions;
    private long sales;
    private long listings;

    private Shop(SessionFactory sessions) {
        this.sessions = sessions;
    }

    public static void main(String[] arguments) throws IOException {
        Configuration configuration =
                new Configuration()
                        .addAnnotatedClass(Item.class)
                        .setProperty("hibernate.connection.url", arguments[0])
                        .setProperty("hibernate.id.optimizer.pooled.preferred", arguments[1])
                        .setProperty("hibernate.hbm2ddl.auto", "create-only");
        try (SessionFactory sessions = configuration.buildSessionFactory()) {
            new Shop(sessions).trade(Integer.parseInt(arguments[2]));
        }
    }

    private void trade(int hotItems) throws IOException {
        for (int sku = 1; sku <= hotItems; sku++) {
            list(sku);
        }
        System.out.println("open");
        while (System.in.available() == 0) {
            sell(1 + sales % hotItems);
            list(-++listings);
        }
        System.out.printf("sales=%d listings=%d%n", sales, listings);
    }

    private void list(long sku) {
        sessions.inTransaction(session -> session.persist(new Item(sku)));
    }

    /** Writes the sum that it computed itself, which only the version check makes safe. */
    private void sell(long sku) {
        try {
            sessions.inTransaction(session -> find(session, sku).sold++);
            sales++;
        } catch (OptimisticLockException conflict) {
            System.out.println("version conflict");
        }
    }

    private static Item find(Session session, long sku) {
        return session.createSelectionQuery("from Item where sku = :sku", Item.class)
                .setParameter("sku", sku)
                .getSingleResult();
    }
}
