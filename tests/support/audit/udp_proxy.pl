# udp_proxy.pl FAULT PORT BACKEND_PORT: a UDP proxy with one fault. For each datagram it prints the
# client's port, the sender and the size.
use strict;
use IO::Select;
use IO::Socket::INET;

my ($fault, $port, $backend_port) = @ARGV;
my $FULL_BYTES = 1200;
$| = 1;
my $front = IO::Socket::INET->new(LocalPort => $port, Proto => 'udp') or die $!;
my $sockets = IO::Select->new($front);
my (%by_client, %by_socket);

sub flow_of {
    my ($client) = @_;
    return $by_client{$client} if $by_client{$client};
    my $back = IO::Socket::INET->new(PeerAddr => "127.0.0.1:$backend_port", Proto => 'udp') or die $!;
    $sockets->add($back);
    my ($client_port) = unpack_sockaddr_in $client;
    $by_client{$client} = $by_socket{$back} = {client => $client, port => $client_port, back => $back};
}

while (my @ready = $sockets->can_read) {
    for my $socket (@ready) {
        my $sender = recv $socket, my $bytes, 65536, 0 or next;
        my $flow = $socket == $front ? flow_of($sender) : $by_socket{$socket};
        print "$flow->{port} ", $socket == $front ? 'client ' : 'server ', length $bytes, "\n";
        if ($socket != $front) {
            # A ServerHello fills its datagram (RFC 9000, section 14.1), and a bare ACK does not.
            $flow->{established} ||= length $bytes >= $FULL_BYTES;
            send $front, $bytes, 0, $flow->{client};
            next;
        }
        # Like a load balancer that can route only the first Initial of a new connection.
        my $lost = $fault eq 'first-initial' && $flow->{sent}++ && !$flow->{established};
        send $flow->{back}, $bytes, 0 unless $lost || $fault eq 'silent';
    }
}
