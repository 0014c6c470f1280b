// Go's crypto/tls as a module. ../modules/module.h says what each exported function does.
package main

/*
#cgo CFLAGS: -I../modules -Wall -Werror
#include <stdlib.h>
#include "module.h"

static inline void log_key(struct module_config *config, char *line) {
    config->log_key(config->key_log, line);
}
*/
import "C"

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"runtime/cgo"
	"strings"
	"sync/atomic"
	"unsafe"
)

func main() {}

// ticket keeps the first session that it gets, which every later handshake then resumes.
type ticket struct {
	first atomic.Pointer[tls.ClientSessionState]
}

func (t *ticket) Get(string) (*tls.ClientSessionState, bool) {
	session := t.first.Load()
	return session, session != nil
}

func (t *ticket) Put(_ string, session *tls.ClientSessionState) {
	t.first.CompareAndSwap(nil, session)
}

// unused makes the client ask for tickets, as it does only with a cache, and keeps none of them.
type unused struct{}

func (unused) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (unused) Put(string, *tls.ClientSessionState)        {}

type context struct {
	config *tls.Config
	own    C.struct_module_config
	ticket ticket
}

// Write takes a line of the key log.
func (c *context) Write(line []byte) (int, error) {
	text, own := C.CString(strings.TrimSpace(string(line))), c.own
	defer C.free(unsafe.Pointer(text))
	C.log_key(&own, text)
	return len(line), nil
}

func report(err error, to *C.char) {
	room := unsafe.Slice((*byte)(unsafe.Pointer(to)), C.MODULE_ERROR_BYTES)
	room[copy(room[:len(room)-1], err.Error())] = 0
}

func readRoots(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(pem) {
		err = errors.New("x509: cannot parse the root certificate")
	}
	return pool, err
}

func newContext(own C.struct_module_config) (*context, error) {
	config := &tls.Config{SessionTicketsDisabled: bool(own.server) && own.tickets == 0}
	c := &context{config: config, own: own}
	for _, group := range []C.uint16_t{own.first_group, own.group} {
		if group != 0 {
			config.CurvePreferences = append(config.CurvePreferences, tls.CurveID(group))
			config.MinVersion = tls.VersionTLS13
		}
	}
	if own.identity != nil {
		path := C.GoString(own.identity)
		identity, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			return nil, err
		}
		if own.scheme != 0 {
			identity.SupportedSignatureAlgorithms = []tls.SignatureScheme{tls.SignatureScheme(own.scheme)}
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if own.roots != nil {
		roots, err := readRoots(C.GoString(own.roots))
		if err != nil {
			return nil, err
		}
		config.RootCAs, config.ClientCAs, config.ClientAuth = roots, roots, tls.RequireAndVerifyClientCert
	}
	switch {
	case bool(own.server) && own.suite != 0:
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			hello.Conn.(*socket).narrow(hello.CipherSuites, uint16(own.suite))
			return nil, nil
		}
	case !bool(own.server):
		config.ServerName, config.KeyLogWriter = C.GoString(own.host_name), c
		if own.resumes {
			config.ClientSessionCache = &c.ticket
		} else if own.tickets != 0 {
			config.ClientSessionCache = unused{}
		}
	}
	return c, nil
}

//export module_context
func module_context(config *C.struct_module_config, failure *C.char) C.uintptr_t {
	c, err := newContext(*config)
	if err != nil {
		report(err, failure)
		return 0
	}
	return C.uintptr_t(cgo.NewHandle(c))
}

//export module_has_ticket
func module_has_ticket(handle C.uintptr_t) C.bool {
	return cgo.Handle(handle).Value().(*context).ticket.first.Load() != nil
}

//export module_forget_ticket
func module_forget_ticket(handle C.uintptr_t) {
	cgo.Handle(handle).Value().(*context).ticket.first.Store(nil)
}

//export module_warm_thread
func module_warm_thread() {
	rand.Read(make([]byte, 1))
}

//export module_handshake
func module_handshake(handle C.uintptr_t, own *C.struct_module_socket, failure *C.char) C.uintptr_t {
	c, open := cgo.Handle(handle).Value().(*context), tls.Client
	if c.own.server {
		open = tls.Server
	}
	session := open(&socket{own: own}, c.config)
	if err := session.Handshake(); err != nil {
		report(err, failure)
		return 0
	}
	return C.uintptr_t(cgo.NewHandle(session))
}

func sessionOf(handle C.uintptr_t) *tls.Conn {
	return cgo.Handle(handle).Value().(*tls.Conn)
}

func move(call func([]byte) (int, error), bytes unsafe.Pointer, size C.size_t, failure *C.char) C.long {
	count, err := call(unsafe.Slice((*byte)(bytes), size))
	if err != nil {
		report(err, failure)
	}
	return C.long(count)
}

//export module_read
func module_read(handle C.uintptr_t, bytes unsafe.Pointer, size C.size_t, failure *C.char) C.long {
	return move(sessionOf(handle).Read, bytes, size, failure)
}

//export module_write
func module_write(handle C.uintptr_t, bytes unsafe.Pointer, size C.size_t, failure *C.char) C.long {
	return move(sessionOf(handle).Write, bytes, size, failure)
}

//export module_close
func module_close(handle C.uintptr_t, notify C.bool) {
	if notify {
		sessionOf(handle).Close()
	}
	cgo.Handle(handle).Delete()
}
