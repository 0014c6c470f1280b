"""Go, rustls and Chromium: the TLS stacks that are not OpenSSL."""
