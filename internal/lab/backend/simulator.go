// Package backend answers the calls that a lab's API server makes to webhooks and aggregated APIs.
// A backend admits everything while its Service has a ready pod, and is unreachable otherwise.
package backend

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	listers "k8s.io/client-go/listers/core/v1"

	"github.com/changeover-project/changeover/internal/object"
)

// ServiceRange is where the lab's Services get their addresses. It is kubeadm's, which manifests
// with a fixed address most often presume.
const ServiceRange = "10.96.0.0/12"

// callTimeout is the longest that an API server waits for a webhook.
const callTimeout = 30 * time.Second

// Simulator is the API server's egress proxy. It never dials: each tunnel ends here.
type Simulator struct {
	services    listers.ServiceLister
	pods        listers.PodLister
	certificate func(host string) (*tls.Certificate, error)

	mu      sync.Mutex
	assumed []object.Key
	stopped map[types.UID]bool
}

// NewSimulator returns a simulator that answers as any host with a certificate from the function.
// Start factory after it.
func NewSimulator(factory informers.SharedInformerFactory, certificate func(host string) (*tls.Certificate, error)) *Simulator {
	core := factory.Core().V1()
	return &Simulator{services: core.Services().Lister(), pods: core.Pods().Lister(), certificate: certificate}
}

// Assume sets the Services that answer even when they have no pod.
func (s *Simulator) Assume(services []object.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assumed = services
}

// Stop sets the pods that no longer answer, though they are Ready. Deleting pods takes one request each,
// and without this the last could admit the replacement of the first.
func (s *Simulator) Stop(pods []types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = map[types.UID]bool{}
	for _, uid := range pods {
		s.stopped[uid] = true
	}
}

// Serve answers tunnels until listener is closed.
func (s *Simulator) Serve(ctx context.Context, listener net.Listener) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		calls.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			// The API server reports a call that breaks off, and nobody here could do more.
			_ = s.tunnel(conn)
		})
	}
}

// tunnel answers one call. It keeps no connection alive, so each call finds the backend as it is then.
func (s *Simulator) tunnel(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return err
	}
	connect, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return err
	}
	if why := s.unreachable(connect.URL.Hostname(), connect.URL.Port()); why != "" {
		_, err := fmt.Fprintf(conn, "HTTP/1.1 503 %s\r\n\r\n", why)
		return err
	}
	if _, err := fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return err
	}
	secure := tls.Server(conn, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.certificate(cmp.Or(hello.ServerName, connect.URL.Hostname()))
		},
	})
	defer secure.Close()
	request, err := http.ReadRequest(bufio.NewReader(secure))
	if err != nil {
		return err
	}
	response := respond(request)
	defer response.Body.Close()
	return response.Write(secure)
}

// unreachable says why nothing would answer at an address, or "". What lies outside the cluster is taken to be up.
func (s *Simulator) unreachable(host, port string) string {
	if address, err := netip.ParseAddr(host); err != nil || !netip.MustParsePrefix(ServiceRange).Contains(address) {
		return ""
	}
	services, _ := s.services.List(labels.Everything()) // A lister does not fail.
	i := slices.IndexFunc(services, func(service *corev1.Service) bool { return service.Spec.ClusterIP == host })
	if i < 0 {
		return "no service has this address"
	}
	if number, _ := strconv.ParseInt(port, 10, 32); s.answers(services[i], int32(number)) {
		return ""
	}
	return fmt.Sprintf("no endpoints available for service %q", services[i].Name)
}

func (s *Simulator) answers(service *corev1.Service, port int32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	pods, _ := s.pods.Pods(service.Namespace).List(labels.Everything())
	return slices.Contains(s.assumed, object.Key{GroupKind: object.Service, Namespace: service.Namespace, Name: service.Name}) ||
		slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return object.Ready(pod) && !s.stopped[pod.UID] && object.Routes(service, port, pod.Labels, &pod.Spec)
		})
}
