"""Makes the path between client and server the link that was asked for, and proves that it is.

All three containers need NET_ADMIN, and the link's needs /dev/net/tun. `/proc/sys` is read-only in
a container, so whoever makes them sets `END_SYSCTLS` and `LINK_SYSCTLS`.
"""

from pqtls.testbed.link.network import Network

__all__ = ["END_SYSCTLS", "LINK_SYSCTLS", "Network"]

END_SYSCTLS = {
    "net.ipv4.conf.all.accept_redirects": "0",
    "net.ipv4.conf.default.accept_redirects": "0",
    "net.ipv4.tcp_no_metrics_save": "1",
    # A route's `initrwnd` can only narrow the window that the default buffer allows.
    "net.ipv4.tcp_rmem": "4096 8388608 33554432",
}
LINK_SYSCTLS = {
    "net.ipv4.ip_forward": "1",
    "net.ipv4.conf.all.rp_filter": "0",
    "net.ipv4.conf.default.rp_filter": "0",
    "net.ipv4.conf.all.send_redirects": "0",
    "net.ipv4.conf.default.send_redirects": "0",
}
