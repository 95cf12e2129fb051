# shellcheck shell=bash disable=SC2154
# A Kubernetes cluster of one node, inside the namespaces of `isolate`: etcd, the API server, the
# controllers, the scheduler, containerd, the kubelet and kube-proxy. It has no DNS.

node_address=10.200.0.1

# The node's daemons expect to own the machine. Here they write to memory that ends with the test.
shield_machine() {
    mkdir node
    mount -t tmpfs tmpfs node
    for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs $folder; done
    for setting in vm/{overcommit_memory,panic_on_oom} kernel/panic{,_on_oops} kernel/keys/root_max{keys,bytes}; do
        cat "/proc/sys/$setting" >"node/${setting##*/}"
        mount --bind "node/${setting##*/}" "/proc/sys/$setting"
    done
    mount --make-rshared /
    ip link add pods type bridge
    ip address add $node_address/24 dev pods
    ip link set pods up
    ip route add 10.201.0.0/24 dev pods
}

start_control_plane() {
    local token=$RANDOM$RANDOM$RANDOM$RANDOM
    echo "$token,tester,1,system:masters" >node/tokens.csv
    openssl genrsa -out node/accounts.key 2048
    export KUBECONFIG=$work/node/kubeconfig
    cat >"$KUBECONFIG" <<END
clusters: [{ name: test, cluster: { server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true } }]
users: [{ name: test, user: { token: "$token" } }]
contexts: [{ name: test, context: { cluster: test, user: test } }]
current-context: test
END
    etcd --data-dir node/etcd &>etcd.log &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir node/certificates \
        --advertise-address $node_address --service-cluster-ip-range 10.201.0.0/24 \
        --token-auth-file node/tokens.csv --authorization-mode RBAC --service-account-issuer test \
        --service-account-key-file node/accounts.key \
        --service-account-signing-key-file node/accounts.key &>apiserver.log &
    await 60 "the API server" kubectl get --raw /readyz
    for daemon in "kube-controller-manager --flex-volume-plugin-dir node/plugins" kube-scheduler; do
        $daemon --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 &>"${daemon%% *}.log" &
    done
}

# start_node IMAGES: a tar file that holds localhost/pause:test and the pods' images.
start_node() {
    mkdir node/cni
    cat >node/cni/pods.conflist <<END
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{ "type": "bridge", "bridge": "pods",
  "ipam": { "type": "host-local", "subnet": "10.200.0.0/24", "routes": [{ "dst": "10.201.0.0/24", "gw": "$node_address" }] } }] }
END
    cat >node/containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$work/node/cni" }
END
    containerd --config node/containerd.toml &>containerd.log &
    await 30 containerd test -S /run/containerd/containerd.sock
    ctr --namespace k8s.io images import --snapshotter native "$1" >/dev/null

    cat >node/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: $work/node/plugins
localStorageCapacityIsolation: false
END
    kubelet --config node/kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip $node_address &>kubelet.log &
    echo 1 >/proc/sys/net/ipv4/ip_forward
    kube-proxy --kubeconfig "$KUBECONFIG" --masquerade-all --conntrack-max-per-core 0 \
        --oom-score-adj 0 &>kube-proxy.log &
    await 60 "the node" kubectl wait node/localhost --for condition=Ready --timeout 1s
}
