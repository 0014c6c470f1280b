// java CountingServer.java CHAIN KEY: OpenJDK's TLS server on loopback, which pads every record.
//
// It prints its port. For each handshake it then prints the client's port, the bytes that it read
// from the socket, and those that it had written before the last of them: so without its ticket.
import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.*;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import javax.net.ssl.*;

public class CountingServer extends ServerSocket {
    // Each is a record. An interim response comes first, and the final status is cut in two.
    static final String[] RESPONSE = {"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 4", "04 \r\n\r\n"};

    static class Counting extends Socket {
        long received, sent, sentBeforeLastRead;

        @Override
        public InputStream getInputStream() throws IOException {
            InputStream in = super.getInputStream();
            return new InputStream() {
                @Override
                public int read() throws IOException {
                    byte[] one = new byte[1];
                    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
                }

                @Override
                public int read(byte[] bytes, int from, int most) throws IOException {
                    int count = in.read(bytes, from, most);
                    received += Math.max(count, 0);
                    sentBeforeLastRead = sent;
                    return count;
                }
            };
        }

        @Override
        public OutputStream getOutputStream() throws IOException {
            OutputStream out = super.getOutputStream();
            return new OutputStream() {
                @Override
                public void write(int one) throws IOException {
                    write(new byte[] {(byte) one}, 0, 1);
                }

                @Override
                public void write(byte[] bytes, int from, int count) throws IOException {
                    out.write(bytes, from, count);
                    sent += count;
                }
            };
        }
    }

    CountingServer() throws IOException {
        super(0, 50, InetAddress.getByName("127.0.0.1"));
    }

    static SSLSocketFactory factory(String chainFile, String keyFile) throws Exception {
        Certificate[] chain = CertificateFactory.getInstance("X.509")
            .generateCertificates(new FileInputStream(chainFile)).toArray(new Certificate[0]);
        String text = Files.readString(Path.of(keyFile)).replaceAll("-----.*-----|\\s", "");
        var key = new PKCS8EncodedKeySpec(Base64.getDecoder().decode(text));
        char[] password = "unused".toCharArray();
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("leaf", KeyFactory.getInstance("EC").generatePrivate(key), password, chain);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(store, password);
        SSLContext context = SSLContext.getInstance("TLSv1.3");
        context.init(keys.getKeyManagers(), new TrustManager[0], null);
        return context.getSocketFactory();
    }

    void serve(SSLSocketFactory factory) throws IOException {
        Counting socket = new Counting();
        implAccept(socket);
        try (socket; SSLSocket tls = (SSLSocket) factory.createSocket(socket, null, true)) {
            socket.setTcpNoDelay(true);
            tls.startHandshake();
            System.out.println(
                socket.getPort() + " " + socket.received + " " + socket.sentBeforeLastRead);
            if (tls.getInputStream().read(new byte[1024]) > 0) {
                for (String part : RESPONSE) {
                    tls.getOutputStream().write(part.getBytes());
                }
            }
        } catch (IOException refusedOrClosed) {
            // The survey offers much that this server lacks.
        }
    }

    public static void main(String[] arguments) throws Exception {
        SSLSocketFactory factory = factory(arguments[0], arguments[1]);
        CountingServer server = new CountingServer();
        System.out.println(server.getLocalPort());
        while (true) {
            server.serve(factory);
        }
    }
}
