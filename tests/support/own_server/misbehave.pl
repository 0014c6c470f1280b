# misbehave.pl HOW PORT: a TCP server that is no TLS server.
use strict;
use IO::Socket::INET;

my ($how, $port) = @ARGV;
my $listener = IO::Socket::INET->new(LocalPort => $port, Listen => 1) or die $!;
if ($how eq 'full') {
    # Linux drops the SYNs that find its queue full.
    my @queue = map { IO::Socket::INET->new(PeerAddr => "127.0.0.1:$port", Blocking => 0) } 1 .. 4;
    sleep;
}
while (my $client = $listener->accept) {
    sysread $client, my $hello, 65536;
    print $client "HTTP/1.1 400 Bad Request\r\n\r\n" if $how eq 'plain';
    if ($how eq 'slow-cookie') {
        select undef, undef, undef, 0.5;
        print $client "HTTP/1.0 200 OK\r\nSet-Cookie: session=hunter2\r\n\r\n";
    }
}
