import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Writes changes with a version check, as one binary array for each column. */
final class RowWriter implements AutoCloseable {
    private final Layout layout;
    private final Connection connection;
    private final PreparedStatement select;
    private final PreparedStatement update;
    private final PreparedStatement insert;

    RowWriter(String url, Layout layout, boolean readsByJoin) throws SQLException {
        this.layout = layout;
        List<String> last = Stream.of(List.of("sequence"), layout.numbers(), layout.texts())
                .flatMap(List::stream).toList();
        String keys = "?::" + layout.keyType() + "[]";
        String columns = "id, version, events, amount, " + String.join(", ", last);
        String source = "unnest(" + keys + ", ?::bigint[]".repeat(4 + layout.numbers().size())
                + ", ?::text[]".repeat(layout.texts().size()) + ") AS u(" + columns + ")";
        String assignments = last.stream().map(name -> name + " = " + updated(name))
                .collect(Collectors.joining(", "));
        String values = "u.id, u.version, u.events, u.amount, "
                + last.stream().map(this::given).collect(Collectors.joining(", "));

        connection = DriverManager.getConnection(url);
        select = connection.prepareStatement(readsByJoin
                ? "SELECT id, version FROM unnest(" + keys + ") AS u(id) JOIN totals USING (id)"
                : "SELECT id, version FROM totals WHERE id = ANY(" + keys + ")");
        update = connection.prepareStatement("""
                UPDATE totals t SET version = t.version + 1, events = t.events + u.events,
                                    amount = t.amount + u.amount, %s
                FROM %s WHERE t.id = u.id AND t.version = u.version RETURNING t.id
                """.formatted(assignments, source));
        insert = connection.prepareStatement(
                "INSERT INTO totals (%s) SELECT %s FROM %s ON CONFLICT DO NOTHING RETURNING id"
                        .formatted(columns, values, source));
    }

    /** SQL for what the events gave a column. */
    private String given(String column) {
        return layout.areOptional() && layout.numbers().contains(column)
                ? "nullif(u.%s, %d)".formatted(column, Change.ABSENT)
                : "u." + column;
    }

    private String updated(String column) {
        return layout.areOptional()
                ? "coalesce(%s, t.%s)".formatted(given(column), column)
                : given(column);
    }

    /** Returns the changes whose rows another writer got to first. */
    List<Change> write(List<Change> changes) throws SQLException {
        Map<Object, Change> missing = byKey(changes);
        var existing = new ArrayList<Change>(changes.size());
        select.setObject(1, keys(changes));
        try (ResultSet rows = select.executeQuery()) {
            while (rows.next()) {
                Change change = missing.remove(key(rows));
                change.version = rows.getLong(2);
                existing.add(change);
            }
        }
        var conflicts = new ArrayList<>(execute(update, existing));
        conflicts.addAll(execute(insert, missing.values()));
        return conflicts;
    }

    private Collection<Change> execute(PreparedStatement statement, Collection<Change> changes)
            throws SQLException {
        if (changes.isEmpty()) {
            return changes;
        }
        bind(statement, changes);
        Map<Object, Change> unwritten = byKey(changes);
        try (ResultSet rows = statement.executeQuery()) {
            while (rows.next()) {
                unwritten.remove(key(rows));
            }
        }
        return unwritten.values();
    }

    private void bind(PreparedStatement statement, Collection<Change> changes) throws SQLException {
        int parameter = 0;
        statement.setObject(++parameter, keys(changes));
        statement.setObject(++parameter, longs(changes, change -> change.version));
        statement.setObject(++parameter, longs(changes, change -> change.events));
        statement.setObject(++parameter, longs(changes, change -> change.amount));
        statement.setObject(++parameter, longs(changes, change -> change.sequence));
        for (int i = 0; i < layout.numbers().size(); i++) {
            int column = i;
            statement.setObject(++parameter, longs(changes, change -> change.numbers[column]));
        }
        for (int i = 0; i < layout.texts().size(); i++) {
            int column = i;
            statement.setObject(++parameter, strings(changes, change -> change.texts[column]));
        }
    }

    private Object keys(Collection<Change> changes) {
        return layout.hasNumericKey()
                ? longs(changes, change -> (Long) change.key)
                : strings(changes, change -> (String) change.key);
    }

    private Object key(ResultSet row) throws SQLException {
        return layout.hasNumericKey() ? (Object) row.getLong(1) : row.getString(1);
    }

    private static Map<Object, Change> byKey(Collection<Change> changes) {
        var map = new LinkedHashMap<Object, Change>(2 * changes.size());
        changes.forEach(change -> map.put(change.key, change));
        return map;
    }

    private static long[] longs(Collection<Change> changes, ToLongFunction<Change> value) {
        return changes.stream().mapToLong(value).toArray();
    }

    private static String[] strings(Collection<Change> changes, Function<Change, String> value) {
        return changes.stream().map(value).toArray(String[]::new);
    }

    @Override
    public void close() throws SQLException {
        connection.close();
    }
}
