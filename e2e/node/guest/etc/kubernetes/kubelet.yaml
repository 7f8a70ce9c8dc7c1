apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
clusterDNS: [$HOST_IP]
clusterDomain: cluster.local
# Only the test's own network reaches it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Each of these saves emulated time: making a key, measuring folders, and a queue behind a large image.
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
localStorageCapacityIsolation: false
serializeImagePulls: false
runtimeRequestTimeout: 5m
