import java.util.List;
import java.util.Properties;

/**
 * The type of the table's key, and its further columns, which take the last value. If they are
 * optional, an event that lacks one leaves it alone.
 */
record Layout(String keyType, List<String> numbers, List<String> texts, boolean areOptional) {
    Layout(Properties job) {
        this(job.getProperty("key.type"), names(job, "columns.bigint"), names(job, "columns.text"),
                Boolean.parseBoolean(job.getProperty("columns.optional")));
    }

    boolean hasNumericKey() {
        return keyType.equals("bigint");
    }

    private static List<String> names(Properties job, String property) {
        String names = job.getProperty(property);
        return names.isEmpty() ? List.of() : List.of(names.split(","));
    }
}
