import java.util.List;
import java.util.Properties;

/** The type of the table's key, and its further columns, which take the last value. */
record Layout(String keyType, List<String> numbers, List<String> texts) {
    Layout(Properties job) {
        this(job.getProperty("key.type"), names(job, "columns.bigint"), names(job, "columns.text"));
    }

    boolean hasNumericKey() {
        return keyType.equals("bigint");
    }

    private static List<String> names(Properties job, String property) {
        String names = job.getProperty(property);
        return names.isEmpty() ? List.of() : List.of(names.split(","));
    }
}
