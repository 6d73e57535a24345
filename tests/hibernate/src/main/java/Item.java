import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import jakarta.persistence.Version;

/** Mapped with Hibernate's defaults, so its ids come in blocks of 50 from a pooled sequence. */
@Entity
@Table(name = "items")
public class Item {
    @Id @GeneratedValue Long id;

    @Column(nullable = false, unique = true)
    long sku;

    long sold;

    @Version int version;

    protected Item() {}

    Item(long sku) {
        this.sku = sku;
    }
}
