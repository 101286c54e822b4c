#!/bin/bash
# Usage: node.sh FOLDER CGROUP
# Runs a cluster of one node, a store and a registry, until its input is closed. It is for network and
# mount namespaces of its own, which have no route out.
set -euo pipefail
folder=$1 cgroup=$2 address=10.99.0.1
cd "$folder"
[ -z "$(ip route)" ]

for place in /run /var/lib /var/log; do
    mount -t tmpfs none "$place"
done
# kubelet would set these for the whole host.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
    cat "/proc/sys/$setting" >"sysctl-${setting##*/}"
    mount --bind "sysctl-${setting##*/}" "/proc/sys/$setting"
done
mkdir -p kubelet cni weed
mount --bind kubelet kubelet
mount --make-rshared /
ip link set lo up
ip address add "$address/32" dev lo
ip route add 10.96.0.0/24 dev lo src "$address"

openssl genrsa -out accounts.key 2048 2>/dev/null
printf '%s\n' 'admin-token,admin,1,system:masters' 'user-token,user,2' >tokens.csv
for user in admin user; do
    export KUBECONFIG=$folder/$user.conf
    kubectl config set-cluster test --server https://127.0.0.1:6443 --insecure-skip-tls-verify
    kubectl config set-credentials "$user" --token "$user-token"
    kubectl config set-context test --cluster test --user "$user" --namespace tasks
    kubectl config use-context test
done >/dev/null
export KUBECONFIG=$folder/admin.conf

cat >containerd.toml <<END
version = 2
root = "$folder/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$folder/cni" }
END
cat >cni/10.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
 "ipam": {"type": "host-local", "subnet": "10.88.0.0/16"}}]}
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupRoot: $cgroup
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [$address]
clusterDomain: cluster.local
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi, nodefs.available: 500Mi, imagefs.available: 500Mi}
END
cat >Corefile <<END
cluster.local {
    bind $address
    kubernetes {
        kubeconfig $folder/admin.conf test
    }
}
END
cat >registry.yaml <<END
{version: 0.1, http: {addr: "127.0.0.1:5000"}, storage: {filesystem: {rootdirectory: $folder/registry}}}
END
cat >s3.json <<END
{"identities": [{"name": "test", "credentials": [{"accessKey": "test-key", "secretKey": "test-secret"}],
 "actions": ["Admin", "Read", "Write", "List"]}]}
END

started=()
start() {
    "$@" >"$1.log" 2>&1 </dev/null &
    started+=($!)
}
stop() {
    set +e
    kill -KILL "${started[@]:1}"
    ctr --namespace k8s.io tasks list --quiet | xargs -r ctr --namespace k8s.io tasks delete --force
    ctr --namespace k8s.io containers list --quiet | xargs -r ctr --namespace k8s.io containers delete
    kill "${started[0]}"
    wait
}
eventually() {
    for _ in $(seq 180); do
        "$@" >/dev/null 2>&1 && return
        sleep 1
    done
    "$@"
}
trap 'stop >stop.log 2>&1' EXIT

start containerd --config containerd.toml
start etcd --data-dir etcd --unsafe-no-fsync
start docker-registry serve registry.yaml
start weed server -dir weed -ip "$address" -s3 -s3.config s3.json -master.volumeSizeLimitMB 1024 -volume.max 64 \
    -master.telemetry=false
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --advertise-address "$address" \
    --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged --service-cluster-ip-range 10.96.0.0/24 \
    --service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
eventually kubectl get --raw /readyz
eventually ctr --namespace k8s.io images import pause.tar
start kube-controller-manager --kubeconfig admin.conf --leader-elect=false --secure-port 0 \
    --flex-volume-plugin-dir "$folder/plugins"
start kube-scheduler --kubeconfig admin.conf --leader-elect=false --secure-port 0
start kubelet --config kubelet.yaml --kubeconfig admin.conf --root-dir "$folder/kubelet" --node-ip "$address" \
    --hostname-override node --volume-plugin-dir "$folder/plugins"
start coredns -conf Corefile
start kube-proxy --kubeconfig admin.conf --hostname-override node --oom-score-adj 0 --iptables-localhost-nodeports=false \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
eventually kubectl wait --for condition=Ready node/node
eventually bash -c "echo 's3.bucket.create -name tasks' | weed shell -master $address:9333 | grep -i 'bucket tasks'"
echo ready
read -r _ || true
