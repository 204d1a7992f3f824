//go:build acceptance && full

package acceptance

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
)

// forwardProxy wants a login, and notes the hosts that it is asked for.
type forwardProxy struct {
	mutex sync.Mutex
	asked map[string]bool
}

func (p *forwardProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ops:p$ss w")) {
		http.Error(w, "who are you?", http.StatusProxyAuthRequired)
		return
	}
	p.mutex.Lock()
	p.asked[r.URL.Hostname()] = true
	p.mutex.Unlock()
	if r.Method != http.MethodConnect {
		(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
		return
	}
	far, err := net.Dial("tcp", r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(far, near) }()
	_, _ = io.Copy(near, far)
}

func privateRegistry(w http.ResponseWriter, r *http.Request) {
	if user, given, _ := r.BasicAuth(); user != "robot$ci" || given != oddPassword {
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		http.Error(w, "who are you?", http.StatusUnauthorized)
		return
	}
	(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "https",
			Host: "registry-1.docker.io"})
	}}).ServeHTTP(w, r)
}

func TestFullSitesBehindAProxyAndMirrors(t *testing.T) {
	one := useHosts(t, "h2")
	proxy := &forwardProxy{asked: map[string]bool{}}
	server := unstarted(t, proxy)
	server.Start()
	registry, ca := serveTLS(t, http.HandlerFunc(privateRegistry))
	private := strings.TrimPrefix(registry, "https://")
	// With no DNS, the host reaches the internet through the proxy or not at all.
	on(t, "h2", "echo 'nameserver 10.77.0.99' >/etc/resolv.conf")
	config := layout{
		members: one,
		servers: one,
		plane:   "allow_workloads = true",
		provider: fmt.Sprintf(`artifacts { zone = "cn" }
registry {
  host = %q
  ca_path = "ca.crt"
}
registry {
  host = "images.example.com"
  mirrors = [%q]
  ca_path = "ca.crt"
  username = "robot$ci"
}`, private, registry),
	}
	w := newWorkspace(t, config)
	w.put(t, "ca.crt", ca)
	w.env = []string{
		"SLIPWAY_CACHE_DIR=" + w.path("cache"), "SLIPWAY_REGISTRY_2_PASSWORD=" + oddPassword,
		"SLIPWAY_HTTP_PROXY_URL=" + strings.Replace(server.URL, "://", "://ops:p$ss%20w@", 1),
	}
	step(t, "a cluster comes from China's mirrors, through a proxy", func(t *testing.T) {
		w.change(t, config)
		contains(t, lab(t, "requests"), "https://files.m.daocloud.io/dl.k8s.io/release/v1.34.3/")
		lacks(t, "the state", w.read(t, "terraform.tfstate"), "p$ss")
	})
	t.Run("a private registry and a mirror get their login and their CA, and are reached directly", func(t *testing.T) {
		for name, host := range map[string]string{"private": private, "mirrored": "images.example.com"} {
			on(t, "h2", "kubectl run "+name+" --image="+host+"/library/busybox:1.37 --restart=Never -- true")
			until(t, "h2", "kubectl get pod "+name+" | grep -q Completed")
		}
		proxy.mutex.Lock()
		defer proxy.mutex.Unlock()
		assert.Equal(t, strings.Join(slices.Sorted(maps.Keys(proxy.asked)), " "),
			"deb.debian.org docker.m.daocloud.io k8s.m.daocloud.io", "what the proxy was asked for")
	})
	t.Run("settings that go are drift, and leave no credentials behind", func(t *testing.T) {
		config.provider, w.env = "", nil
		w.write(t, config)
		lines := strings.Join(w.drift(t), "\n")
		contains(t, lines,
			"h2: /etc/containerd/certs.d/images.example.com/hosts.toml is for a registry that is not declared",
			"h2: /etc/containerd/config.toml")
		lacks(t, "the plan", lines, base64.StdEncoding.EncodeToString([]byte("robot$ci:"))[:8])
		w.repair(t)
		assert.Equal(t,
			on(t, "h2",
				"grep -rlE 'auth = |HTTP_PROXY|daocloud' /etc/containerd /etc/slipway /var/lib/slipway || true"),
			"", "what is left")
	})
}
