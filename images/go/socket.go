package main

/*
#include "module.h"

static inline long socket_read(struct module_socket *socket, void *bytes, size_t size) {
    return socket->read(socket, bytes, size);
}

static inline long socket_write(struct module_socket *socket, void *bytes, size_t size) {
    return socket->write(socket, bytes, size);
}
*/
import "C"

import (
	"errors"
	"io"
	"net"
	"slices"
	"time"
	"unsafe"
)

var errSocket = errors.New("the socket failed")

// socket is the caller's, as a net.Conn. The caller keeps the deadline, and closes it.
type socket struct {
	own     *C.struct_module_socket
	restore func()
}

// narrow hides every other cipher suite of a ClientHello until the server has answered. Go has no
// setting for TLS 1.3's suites, and all servers must use the cell's. The list is then put back,
// because after a HelloRetryRequest Go compares it with the second hello's.
func (s *socket) narrow(offered []uint16, suite uint16) {
	whole := slices.Clone(offered)
	s.restore = func() { copy(offered, whole) }
	for index := range offered {
		if offered[index] != suite {
			offered[index] = 0
		}
	}
}

func (s *socket) Read(bytes []byte) (int, error) {
	count := C.socket_read(s.own, unsafe.Pointer(unsafe.SliceData(bytes)), C.size_t(len(bytes)))
	switch {
	case count < 0:
		return 0, errSocket
	case count == 0:
		return 0, io.EOF
	}
	return int(count), nil
}

func (s *socket) Write(bytes []byte) (int, error) {
	if s.restore != nil {
		s.restore()
		s.restore = nil
	}
	for sent := 0; sent < len(bytes); {
		count := C.socket_write(s.own, unsafe.Pointer(&bytes[sent]), C.size_t(len(bytes)-sent))
		if count <= 0 {
			return sent, errSocket
		}
		sent += int(count)
	}
	return len(bytes), nil
}

func (*socket) Close() error                     { return nil }
func (*socket) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*socket) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*socket) SetDeadline(time.Time) error      { return nil }
func (*socket) SetReadDeadline(time.Time) error  { return nil }
func (*socket) SetWriteDeadline(time.Time) error { return nil }
