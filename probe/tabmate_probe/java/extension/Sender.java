package tabmate.extension;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Sends spans to the command's own process on loopback, which masks them. It uses a bare socket, which neither the
 * agent nor the app's proxy settings reach. A failure is silent: the command has said if Tabmate is not there.
 */
final class Sender {
    private static final int CAPACITY = 100_000;
    private static final int BATCH = 1024;
    private static final int DELAY_MS = 200;
    private static final int TIMEOUT_MS = 15_000;
    private static final int EXIT_MS = 2500;
    private static final int LONGEST_PAUSE_MS = 30_000;
    private static final Set<Integer> TRY_AGAIN = Set.of(0, 429, 502, 503, 504);

    private final BlockingQueue<Recorded> waiting = new LinkedBlockingQueue<>(CAPACITY);
    private final AtomicLong dropped = new AtomicLong();
    private final AtomicBoolean hasStarted = new AtomicBoolean();
    private final ReentrantLock sending = new ReentrantLock(); // guards the next two
    private final List<Recorded> batch = new ArrayList<>();
    private long droppedAndTold;
    private volatile int pauseMs = DELAY_MS;
    private final URI endpoint;
    private final Encoder encoder;

    Sender(URI endpoint, Encoder encoder) {
        this.endpoint = endpoint;
        this.encoder = encoder;
    }

    void add(Recorded span) {
        while (!waiting.offer(span)) {
            if (waiting.poll() != null) {
                dropped.incrementAndGet();
            }
        }
        if (!hasStarted.getAndSet(true)) {
            Threads.start("tabmate-sender", this::run);
        }
    }

    /** Sends what waits, until Tabmate refuses. */
    void flush() {
        sending.lock();
        try {
            boolean isTaken = true;
            while (isTaken && (!batch.isEmpty() || !waiting.isEmpty() || dropped.get() > droppedAndTold)) {
                isTaken = sendBatch();
            }
        } finally {
            sending.unlock();
        }
    }

    /** The last try, which holds up the app's exit for `EXIT_MS` at most. */
    void close() {
        try {
            Threads.start("tabmate-sender", this::flush).join(EXIT_MS);
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        try {
            while (true) {
                Thread.sleep(pauseMs);
                flush();
            }
        } catch (InterruptedException error) {
            hasStarted.set(false);
        }
    }

    private boolean sendBatch() {
        waiting.drainTo(batch, BATCH - batch.size());
        long told = dropped.get();
        int pause = pauseMs;
        int status;
        try {
            status = post(encoder.encode(batch, told).getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            status = 0;
        } catch (RuntimeException error) {
            status = 400;
        }
        if (TRY_AGAIN.contains(status)) {
            pauseMs = pauseMs == pause ? Math.min(pause * 2, 16 * DELAY_MS) : pauseMs;
            return false;
        }
        pauseMs = DELAY_MS;
        droppedAndTold = told;
        dropped.addAndGet(status < 300 ? 0 : batch.size());
        batch.clear();
        return true;
    }

    /** Returns the status, and takes the next pause from `Retry-After`. */
    private int post(byte[] body) throws IOException {
        try (Socket socket = new Socket(Proxy.NO_PROXY)) {
            socket.connect(new InetSocketAddress(endpoint.getHost(), endpoint.getPort()), TIMEOUT_MS);
            socket.setSoTimeout(TIMEOUT_MS);
            String head = "POST " + endpoint.getRawPath() + " HTTP/1.1\r\nHost: " + endpoint.getAuthority()
                + "\r\nConnection: close\r\nTabmate-Unmasked: true\r\nContent-Type: application/json"
                + "\r\nContent-Length: " + body.length + "\r\n\r\n";
            OutputStream out = socket.getOutputStream();
            out.write(head.getBytes(StandardCharsets.US_ASCII));
            out.write(body);
            BufferedReader answer =
                new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.US_ASCII));
            int status = 0;
            for (String line = answer.readLine(); line != null && !line.isEmpty(); line = answer.readLine()) {
                if (line.matches("HTTP/\\S+ \\d{3}.*")) {
                    status = Integer.parseInt(line.split(" ")[1]);
                } else if (line.matches("(?i)retry-after: *[1-9]\\d{0,5}")) {
                    pauseMs = Math.min(Integer.parseInt(line.split(": *")[1]) * 1000, LONGEST_PAUSE_MS);
                }
            }
            return status;
        }
    }
}
