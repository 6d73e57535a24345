import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.DelayQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;

/** The changes that wait, between one polling thread and one flushing thread. */
final class ChangeQueue {
    private static final int MAX_ATTEMPTS = 10;
    private static final long BACKOFF_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final long windowNanos;
    private final Map<Object, Change> byKey = new HashMap<>();
    private final DelayQueue<Change> byDeadline = new DelayQueue<>();
    private List<Change> inFlight = List.of();
    private boolean closing;

    ChangeQueue(long windowMillis) {
        windowNanos = TimeUnit.MILLISECONDS.toNanos(windowMillis);
    }

    /** Takes the lock and reads the clock once for a whole poll. */
    synchronized void merge(ConsumerRecords<?, Change> records) {
        long due = System.nanoTime() + windowNanos;
        for (ConsumerRecord<?, Change> record : records) {
            Change change = record.value();
            Change waiting = byKey.putIfAbsent(change.key, change);
            if (waiting != null) {
                waiting.absorb(change);
            } else {
                change.partition = record.partition();
                change.firstOffset = record.offset();
                change.dueNanos = due;
                byDeadline.add(change);
            }
        }
    }

    /** Each batch must be settled before the next is taken. */
    synchronized List<Change> takeDue(int limit) {
        var due = new ArrayList<Change>();
        byDeadline.drainTo(due, limit);
        while (closing && due.size() < limit && !byDeadline.isEmpty()) {
            Change first = byDeadline.peek();
            byDeadline.remove(first);
            due.add(first);
        }
        due.forEach(change -> byKey.remove(change.key));
        inFlight = List.copyOf(due);
        return due;
    }

    /** Puts back, with a jittered backoff, the changes that met another writer. */
    synchronized void settle(List<Change> conflicts) {
        for (Change change : conflicts) {
            if (++change.attempts == MAX_ATTEMPTS) {
                throw new IllegalStateException("cannot write row " + change.key);
            }
            Change later = byKey.put(change.key, change);
            if (later != null) {
                byDeadline.remove(later);
                change.absorb(later);
            }
            long backoff = ThreadLocalRandom.current().nextLong(BACKOFF_NANOS << change.attempts);
            change.dueNanos = System.nanoTime() + backoff;
            byDeadline.add(change);
        }
        inFlight = List.of();
        notifyAll();
    }

    synchronized void awaitFewerThan(int keys) throws InterruptedException {
        while (byKey.size() + inFlight.size() >= keys) {
            wait();
        }
    }

    /** Makes every change due at once, and waits until all are written. */
    synchronized void close() throws InterruptedException {
        closing = true;
        awaitFewerThan(1);
    }

    /** For each partition that has one, the lowest offset that is not written yet. */
    synchronized Map<Integer, Long> firstUnwritten() {
        var offsets = new HashMap<Integer, Long>();
        for (var changes : List.of(inFlight, byKey.values())) {
            changes.forEach(each -> offsets.merge(each.partition, each.firstOffset, Math::min));
        }
        return offsets;
    }
}
