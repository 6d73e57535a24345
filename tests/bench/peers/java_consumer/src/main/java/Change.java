import java.util.concurrent.Delayed;
import java.util.concurrent.TimeUnit;

/** One event, or several for the same row. */
final class Change implements Delayed {
    /** Stands for a number that no event gave, as null does for a text. */
    static final long ABSENT = Long.MIN_VALUE;

    /** A Long or a String. */
    Object key;
    long events = 1;
    long amount;
    long sequence;
    long[] numbers;
    String[] texts;
    /** Whether some numbers and texts may be absent. */
    boolean isPartial;

    int partition;
    long firstOffset;
    long dueNanos;
    int attempts;
    /** What the row's version was when it was read. */
    long version;

    void absorb(Change later) {
        events += later.events;
        amount += later.amount;
        sequence = later.sequence;
        if (later.isPartial) {
            absorbPresent(later);
        } else {
            numbers = later.numbers;
            texts = later.texts;
        }
    }

    private void absorbPresent(Change later) {
        for (int i = 0; i < numbers.length; i++) {
            numbers[i] = later.numbers[i] == ABSENT ? numbers[i] : later.numbers[i];
        }
        for (int i = 0; i < texts.length; i++) {
            if (later.texts[i] != null) {
                texts[i] = later.texts[i];
            }
        }
    }

    @SuppressWarnings("unchecked")
    int compareKeys(Change other) {
        return ((Comparable<Object>) key).compareTo(other.key);
    }

    @Override
    public long getDelay(TimeUnit unit) {
        return unit.convert(dueNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
    }

    @Override
    public int compareTo(Delayed other) {
        return Long.signum(dueNanos - ((Change) other).dueNanos);
    }
}
