# shellcheck shell=sh
# Prints NAME=VALUE for what decides whether a host can be used. It needs neither root nor Docker,
# and changes nothing. In braces, so that the shell has read all of it before anything runs.
{
    export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
    lacks='' blacklisted=''
    echo "time=$(date +%s)"
    echo "system=$(uname -s)"
    echo "kernel=$(uname -r)"
    echo "machine=$(uname -m)"
    # `uname` speaks for the kernel, which a 32-bit Raspberry Pi OS has in 64 bits on a Pi 4.
    echo "bits=$(getconf LONG_BIT)"
    sed -n 's/"//g; s/^PRETTY_NAME=/os=/p; s/^ID=/distribution=/p' /etc/os-release
    echo "cpus=$(getconf _NPROCESSORS_ONLN)"
    echo "load=$(cut -d ' ' -f 1 /proc/loadavg)"

    folder=$(timeout 10 docker info --format '{{.DockerRootDir}}')
    case $folder in /*) ;; *) folder=/var/lib/docker ;; esac
    while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
    printf 'folder=%s\n' "$folder"
    df -Pk "$folder" | awk 'NR == 2 { print "free_kib=" $4 }'

    # The kernel loads a module when it is first needed. One that is built in may leave no trace but
    # its symbols. A blacklist, such as Fedora's, bars a module that the kernel asks for by an
    # alias, as it does for these since Linux 6.9. A dry run does not show that.
    barred=$(modprobe --showconfig | sed -n 's/^blacklist //p')
    for pair in sch_netem:netem_enqueue sch_prio:prio_enqueue sch_ingress:ingress_init \
        cls_u32:u32_classify act_mirred:tcf_mirred_init veth:veth_xmit; do
        module=${pair%:*}
        [ -d "/sys/module/$module" ] || modprobe --dry-run "$module" >/dev/null ||
            grep -qw "${pair#*:}" /proc/kallsyms || lacks="$lacks $module"
        [ ! -d "/sys/module/$module" ] && echo "$barred" | grep -qx "$module" &&
            modinfo --field alias "$module" | grep -q . && blacklisted="$blacklisted $module"
    done
    echo "lacks=$lacks"
    echo "blacklisted=$blacklisted"
    [ -d "/lib/modules/$(uname -r)" ] && echo own_modules=1
    [ -n "$(ls /lib/modules)" ] && echo some_modules=1
    [ -c /dev/net/tun ] && echo tun=1
    true
} </dev/null 2>/dev/null
