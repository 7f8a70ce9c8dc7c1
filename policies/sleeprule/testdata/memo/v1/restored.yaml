# An XtraDB cluster that a restore has left without its sizes.
apiVersion: pxc.percona.com/v1
kind: PerconaXtraDBCluster
metadata:
  annotations:
    turndown.kubecost.com/saved: '{"version":1,"kind":"PerconaXtraDBCluster.pxc.percona.com","schedule":"nights","fields":[{"path":"/spec/pause","set":true}]}'
    turndown.kubecost.com/memo: '{"version":1,"kept":{"/spec/haproxy/size":2,"/spec/pxc/size":3}}'
spec:
  haproxy: {enabled: true}
  pxc: {image: server}
