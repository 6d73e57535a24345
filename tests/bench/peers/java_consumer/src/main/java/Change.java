import java.util.concurrent.Delayed;
import java.util.concurrent.TimeUnit;

/** One event, or several for the same row. */
final class Change implements Delayed {
    /** A Long or a String. */
    Object key;
    long events = 1;
    long amount;
    long sequence;
    long[] numbers;
    String[] texts;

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
        numbers = later.numbers;
        texts = later.texts;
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
