package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/changeover-project/changeover/internal/lab/backend"
	"github.com/changeover-project/changeover/internal/lab/programs"
)

// The programs run in the lab's directory, so all paths given to them are relative. That keeps those of
// sockets short. etcd takes a socket's name only in the form of host:port.
const (
	etcdURL      = "unix://etcd:1"
	etcdPeerURL  = "unix://etcd:2"
	egressSocket = "egress.sock"
	loopback     = "127.0.0.1"
)

// egressConfig sends every call of the API server's to the lab: "cluster" covers Services, and
// "controlplane" covers URLs. Without it the server would look a webhook's name up and dial out.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: ` + egressSocket + `}}}
`

// controllers are those that a deployer meets. The node's and the volumes' are left out, since the
// stand-in is never unreachable and has no storage; so is CronJob's, whose pods would come by chance.
var controllers = []string{
	"clusterrole-aggregation", "daemonset", "deployment", "disruption", "endpoint", "endpointslice",
	"garbagecollector", "job", "namespace", "pv-protection", "pvc-protection", "replicaset",
	"replicationcontroller", "resourcequota", "root-ca-cert-publisher", "serviceaccount",
	"serviceaccount-token", "statefulset", "ttl-after-finished",
}

func (l *Lab) startAPIServer(ctx context.Context) error {
	admin, err := l.writeFiles()
	if err != nil {
		return err
	}
	// A socket in the lab's directory closes etcd to other users, and needs no free port.
	etcd, err := l.spawn(programs.Etcd,
		"--data-dir=etcd-data", "--unsafe-no-fsync",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+etcdPeerURL, "--initial-advertise-peer-urls="+etcdPeerURL, "--initial-cluster=default="+etcdPeerURL,
		// A cluster of one has nobody to wait for before it elects itself.
		"--heartbeat-interval=10", "--election-timeout=100",
	)
	if err != nil {
		return err
	}
	l.dependOn(etcd)
	// The API server waits a second after a first try that fails.
	if err := l.await(ctx, etcd, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", l.path(strings.TrimPrefix(etcdURL, "unix://")))
		if err != nil {
			return err
		}
		return conn.Close()
	}); err != nil {
		return err
	}
	// Another process may take the port between our choosing it and the server's binding it.
	for tries := 3; ; tries-- {
		err = l.listen(ctx, admin)
		if err == nil || tries == 1 || !strings.Contains(err.Error(), "address already in use") {
			return err
		}
	}
}

func (l *Lab) listen(ctx context.Context, admin keyPair) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	l.Config = &rest.Config{
		Host:            "https://" + net.JoinHostPort(loopback, port),
		TLSClientConfig: rest.TLSClientConfig{CAData: l.ca.pem, CertData: admin.cert, KeyData: admin.key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	server, err := l.spawn(programs.APIServer, l.emulating(
		"--etcd-servers="+etcdURL, "--bind-address="+loopback, "--secure-port="+port,
		"--advertise-address="+loopback, "--endpoint-reconciler-type=none", "--cert-dir=.",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
		"--authorization-mode=RBAC", "--anonymous-auth=false", "--profiling=false",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-cluster-ip-range="+backend.ServiceRange, "--egress-selector-config-file=egress.yaml",
		"--allow-privileged=true", "--disable-admission-plugins=TaintNodesByCondition",
	)...)
	if err != nil {
		return err
	}
	if err := l.awaitPath(ctx, server, "/readyz"); err != nil {
		return err
	}
	l.dependOn(server)
	return nil
}

func (l *Lab) startControllerManager() (*process, error) {
	kubeconfig, err := l.Kubeconfig("default")
	if err != nil {
		return nil, err
	}
	manager, err := l.spawn(programs.ControllerManager, l.emulating(
		"--kubeconfig="+kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers="+strings.Join(controllers, ","),
		"--root-ca-file=ca.crt", "--service-account-private-key-file=accounts.key",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	)...)
	if err != nil {
		return nil, err
	}
	l.dependOn(manager)
	return manager, nil
}

func (l *Lab) emulating(args ...string) []string {
	if l.programs.Emulate == "" {
		return args
	}
	return append(args, "--emulated-version="+l.programs.Emulate)
}

// writeFiles writes what the programs read, and returns the administrator's credentials.
func (l *Lab) writeFiles() (keyPair, error) {
	server, serverErr := l.ca.issueServer(loopback)
	admin, adminErr := l.ca.issueAdmin()
	_, accounts, accountsErr := newKey()
	err := errors.Join(serverErr, adminErr, accountsErr)
	for name, content := range map[string][]byte{
		"ca.crt": l.ca.pem, "server.crt": server.cert, "server.key": server.key,
		"accounts.key": accounts, "egress.yaml": []byte(egressConfig),
	} {
		err = errors.Join(err, os.WriteFile(l.path(name), content, 0o600))
	}
	return admin, err
}

// Kubeconfig writes an administrator's kubeconfig whose context is in namespace, and returns its path.
// The file goes with the lab.
func (l *Lab) Kubeconfig(namespace string) (string, error) {
	const name = "changeover-lab"
	path := l.path(namespace + ".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: l.Config.Host, CertificateAuthorityData: l.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: l.Config.CertData, ClientKeyData: l.Config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return "", fmt.Errorf("finding a free port: %w", err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return strconv.Itoa(address.Port), nil
}
