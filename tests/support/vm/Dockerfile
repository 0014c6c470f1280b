# QEMU and Debian's kernel, as a volume for a container of another image. Being no layer of that
# image, it is downloaded once and not after every change to the lab's sources.
ARG BASE=debian:trixie-slim

FROM ${BASE}
# The guest's architecture, and the packages of its kernel and its emulator.
ARG ARCH
ARG KERNEL
ARG QEMU
WORKDIR /var/cache/apt/archives
RUN dpkg --add-architecture "$ARCH" \
 && apt-get update \
 && apt-get install -y --no-install-recommends --download-only "busybox-static:$ARCH" "$QEMU" \
 && for package in *.deb; do dpkg-deb --extract "$package" /vm; done \
 && cp -a --update=none /usr/lib/*-linux-gnu /vm/usr/lib/ \
 && apt-get install -y --no-install-recommends cpio kmod xz-utils \
 && apt-get download "$(apt-cache depends "$KERNEL:$ARCH" | sed -n 's/.*Depends: //p')" \
 && dpkg-deb --extract linux-image-*.deb /kernel \
 && mv /kernel/boot/vmlinuz-* /vm/kernel \
 && ln -s usr/lib /kernel/lib \
 && release=$(ls /kernel/lib/modules) \
 && depmod --basedir /kernel "$release" \
 && mkdir -p /vm/initrd/modules /vm/initrd/root \
 && modprobe --dirname /kernel --set-version "$release" --show-depends --all \
      virtio_pci virtio_net 9pnet_virtio 9p bridge veth tun sch_netem sch_prio cls_u32 \
    | awk '$1 == "insmod" && !seen[$2]++ { print NR + 100, $2 }' \
    | while read -r order module; do xz -dc "$module" > "/vm/initrd/modules/$order.ko"; done \
 && cp /vm/usr/bin/busybox /vm/initrd/ \
 && mv /kernel/usr/lib/modules /vm/modules \
 && rm -r /kernel /var/cache/apt/archives/* /var/lib/apt/lists/* /vm/usr/share/doc
COPY --chown=0:0 boot guest init job nodes remote /vm/
RUN chmod 755 /vm/boot /vm/guest /vm/init /vm/job /vm/nodes /vm/remote \
 && cd /vm/initrd \
 && cp ../init . \
 && find . | cpio -o -H newc > ../initrd.cpio
VOLUME /vm
