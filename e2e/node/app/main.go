// Command app is the one program in the pods of the tests on the real node.
//
//	app serve [-call URL] [-linger DURATION]   answers on port 8080
//	app crash                                  fails at once
//	app run                                    only waits, as a pod's sandbox does
//
// A server also takes CONNECT, so a test can make its requests from a pod, with that pod's address and name server.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("want serve, crash or run")
	}
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	switch os.Args[1] {
	case "serve":
		serve(stopping, os.Args[2:])
	case "run":
		<-stopping.Done()
	default:
		log.Fatal("crashing, as asked")
	}
}

func serve(stopping context.Context, args []string) {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	peer := flags.String("call", "", "a URL to call every second")
	linger := flags.Duration("linger", 0, "how long to go on after SIGTERM")
	_ = flags.Parse(args) // it exits on an error
	if *peer != "" {
		go call(*peer)
	}
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(answer)}
	go func() {
		if err := server.ListenAndServe(); stopping.Err() == nil {
			log.Fatal(err)
		}
	}()
	<-stopping.Done()
	time.Sleep(*linger)
	// As most servers do, it refuses new connections at once, and ends the requests that it has begun.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
}

func answer(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		tunnel(w, r)
	case r.URL.Path == "/stream":
		for ; r.Context().Err() == nil; time.Sleep(time.Second) {
			fmt.Fprintln(w, "tick")
			_ = http.NewResponseController(w).Flush()
		}
	default:
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprint(w, "hello ", caller)
	}
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp4", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func call(url string) {
	client := &http.Client{Timeout: 10 * time.Second}
	for ; ; time.Sleep(time.Second) {
		response, err := client.Get(url)
		if err != nil {
			log.Print(err)
			continue
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		log.Print(response.Status)
	}
}
