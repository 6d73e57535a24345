import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/**
 * A consumer of its share of the partitions, with a queue, a scheduled flush and a connection.
 * Offsets go to Kafka after the rows, so a crash would repeat events.
 */
final class Worker implements Runnable {
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);
    private static final long COMMIT_EVERY_NANOS = TimeUnit.SECONDS.toNanos(5);

    private final Properties job;
    private final KafkaConsumer<?, Change> consumer;
    private final Map<TopicPartition, Long> ends;
    /** How many events of a live stream no worker has read yet; never positive for a backlog. */
    private final AtomicLong awaited;
    private final ChangeQueue queue;
    private final RowWriter writer;

    Worker(Properties job, int number, int workers, AtomicLong awaited) throws SQLException {
        this.job = job;
        this.awaited = awaited;
        var layout = new Layout(job);
        queue = new ChangeQueue(setting("window.ms"));
        boolean readsByJoin = "join".equals(job.getProperty("read.by"));
        writer = new RowWriter(job.getProperty("jdbc.url"), layout, readsByJoin);
        consumer = new KafkaConsumer<>(
                job, new ByteBufferDeserializer(), new ChangeDeserializer(layout));
        List<TopicPartition> share = consumer.partitionsFor(job.getProperty("topic")).stream()
                .filter(info -> info.partition() % workers == number)
                .map(info -> new TopicPartition(info.topic(), info.partition()))
                .toList();
        consumer.assign(share);
        ends = consumer.endOffsets(share);
    }

    @Override
    public void run() {
        var flusher = Executors.newSingleThreadScheduledExecutor();
        int period = setting("flush.every.ms");
        if (flushesByClock()) {
            flusher.scheduleAtFixedRate(this::flush, 0, period, TimeUnit.MILLISECONDS);
        } else {
            flusher.scheduleWithFixedDelay(this::flush, 0, period, TimeUnit.MILLISECONDS);
        }
        try (consumer; writer) {
            consume();
            queue.close();
            consumer.commitSync(safeOffsets());
            flusher.shutdown();
        } catch (InterruptedException | SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    private void consume() throws InterruptedException {
        int maxKeys = setting("queue.keys");
        long committed = System.nanoTime();
        while (awaited.get() > 0 || hasBacklog()) {
            queue.awaitFewerThan(maxKeys);
            ConsumerRecords<?, Change> records = consumer.poll(POLL_TIMEOUT);
            queue.merge(records);
            awaited.addAndGet(-records.count());
            if (System.nanoTime() - committed > COMMIT_EVERY_NANOS) {
                consumer.commitAsync(safeOffsets(), null);
                committed = System.nanoTime();
            }
        }
    }

    private boolean hasBacklog() {
        return ends.keySet().stream().anyMatch(each -> consumer.position(each) < ends.get(each));
    }

    private Map<TopicPartition, OffsetAndMetadata> safeOffsets() {
        Map<Integer, Long> unwritten = queue.firstUnwritten();
        var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
        for (TopicPartition each : ends.keySet()) {
            long offset = unwritten.getOrDefault(each.partition(), consumer.position(each));
            offsets.put(each, new OffsetAndMetadata(offset));
        }
        return offsets;
    }

    /** Without a window every change is due at once, and waits only for the next flush. */
    private boolean flushesByClock() {
        return setting("window.ms") == 0;
    }

    private void flush() {
        try {
            for (List<Change> due; !(due = queue.takeDue(setting("flush.keys"))).isEmpty(); ) {
                queue.settle(writeInKeyOrder(due));
                if (flushesByClock() && due.size() < setting("flush.keys")) {
                    break;
                }
            }
        } catch (SQLException | RuntimeException | Error error) {
            // The executor would swallow it.
            Thread.getDefaultUncaughtExceptionHandler()
                    .uncaughtException(Thread.currentThread(), error);
        }
    }

    private List<Change> writeInKeyOrder(List<Change> due) throws SQLException {
        due.sort(Change::compareKeys);
        var conflicts = new ArrayList<Change>();
        int size = setting("statement.rows");
        for (int start = 0; start < due.size(); start += size) {
            conflicts.addAll(writer.write(due.subList(start, Math.min(start + size, due.size()))));
        }
        return conflicts;
    }

    private int setting(String name) {
        return Integer.parseInt(job.getProperty(name));
    }
}
