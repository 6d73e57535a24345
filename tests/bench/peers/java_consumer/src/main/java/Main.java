import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/** Drains a topic for each line of input, which names a job's file, so that the JVM stays warm. */
public final class Main {
    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String file; (file = input.readLine()) != null; ) {
            var job = new Properties();
            try (var reader = Files.newBufferedReader(Path.of(file))) {
                job.load(reader);
            }
            drain(job);
            System.out.println("finished " + file);
        }
    }

    private static void drain(Properties job) throws Exception {
        var workers = new ArrayList<Thread>();
        int count = Integer.parseInt(job.getProperty("workers"));
        var awaited = new AtomicLong(Long.parseLong(job.getProperty("live.events", "0")));
        for (int number = 0; number < count; number++) {
            workers.add(new Thread(new Worker(job, number, count, awaited)));
        }
        workers.forEach(Thread::start);
        for (Thread worker : workers) {
            worker.join();
        }
    }
}
