# proxy.pl FAULT PORT BACKEND_PORT OTHER_PORT: a TCP proxy with one fault, and one client at a time.
# For each connection it prints the hello's bytes, its records, and the segments that brought it.
use strict;
use IO::Select;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP SOL_SOCKET SO_LINGER TCP_INFO TCP_MAXSEG);

my ($fault, $port, $backend_port, $other_port) = @ARGV;
my ($LARGE_HELLO_BYTES, $SMALL_MTU_BYTES, $SO_ATTACH_FILTER) = (1024, 1280, 26);
($SIG{PIPE}, $|) = ('IGNORE', 1);
my $listener = IO::Socket::INET->new(LocalPort => $port, Listen => 8) or die $!;

if ($fault eq 'black-hole') {
    # A socket filter: the kernel drops each larger packet before TCP sees it, and tells nobody.
    my $code = pack '(SCCL)*', 0x80, 0, 0, 0, 0x25, 0, 1, $SMALL_MTU_BYTES, 6, 0, 0, 0, 6, 0, 0, -1;
    setsockopt $listener, SOL_SOCKET, $SO_ATTACH_FILTER, pack('S x![P] P', 4, $code) or die $!;
}

# The records of the first handshake message, their number, and the longest wait for a part.
sub read_hello {
    my ($client) = @_;
    my ($bytes, $waited_s) = ('', 0);
    while (1) {
        my ($at, $records, $message) = (0, 0, '');
        while (length $bytes >= $at + 5) {
            my $size = unpack 'n', substr $bytes, $at + 3, 2;
            last if length $bytes < $at + 5 + $size;
            $message .= substr $bytes, $at + 5, $size;
            ($at, $records) = ($at + 5 + $size, $records + 1);
        }
        my $whole = length $message >= 4 && length $message >= 4 + (unpack('N', $message) & 0xffffff);
        return ($bytes, $records, $waited_s) if $whole;
        $waited_s = 0.6 if length $bytes && !IO::Select->new($client)->can_read(0.6);
        sysread $client, $bytes, 65536, length $bytes or return;
    }
}

sub relay {
    my ($client, $hello, $to_port) = @_;
    my $backend = IO::Socket::INET->new("127.0.0.1:$to_port") or die $!;
    my $segment_bytes = unpack 'i', getsockopt $client, IPPROTO_TCP, TCP_MAXSEG;
    syswrite $backend, $hello;
    while (my @ready = IO::Select->new($client, $backend)->can_read) {
        for my $from (@ready) {
            sysread $from, my $bytes, 65536 or return;
            my $too_large = $segment_bytes > $SMALL_MTU_BYTES && length $bytes > $SMALL_MTU_BYTES;
            return ignore($client) if $fault eq 'black-hole-back' && $from == $backend && $too_large;
            syswrite $from == $client ? $backend : $client, $bytes;
        }
    }
}

sub ignore { 1 while sysread $_[0], my $bytes, 65536 }
sub reset_on_close { setsockopt $_[0], SOL_SOCKET, SO_LINGER, pack 'ii', 1, 0 }

while (my $client = $listener->accept) {
    my ($hello, $records, $waited_s) = read_hello($client) or next;
    # tcpi_data_segs_in. What one read returns would depend on how busy the machine is.
    my $segments = unpack 'x152 L', getsockopt $client, IPPROTO_TCP, TCP_INFO;
    print length $hello, " $records $segments\n";
    my $hybrid_share = index($hello, pack 'nn', 0x11ec, 1216) >= 0;
    if (   $fault eq 'reset-large' && length $hello > $LARGE_HELLO_BYTES
        || $fault eq 'reset-hybrid' && $hybrid_share) {
        reset_on_close($client);
    } elsif ($fault eq 'silent' || $fault eq 'silent-split' && $segments > 1) {
        ignore($client);
    } elsif (!($fault eq 'one-record' && $records > 1 || $fault eq 'impatient' && $waited_s)) {
        relay($client, $hello, $fault eq 'misroute' && $segments > 1 ? $other_port : $backend_port);
    }
    close $client;
}
