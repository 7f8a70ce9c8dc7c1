apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    turndown.kubecost.com/saved: '{"version":1,"kind":"Service","schedule":"nights","fields":[{"path":"/spec/type","was":"LoadBalancer","set":"ClusterIP"},{"path":"/spec/ports","was":[{"nodePort":30080,"port":80,"protocol":"TCP"}],"set":null},{"path":"/spec/externalTrafficPolicy","was":"Local","set":null},{"path":"/spec/healthCheckNodePort","was":30081,"set":null},{"path":"/spec/loadBalancerSourceRanges","was":["192.0.2.0/24"],"set":null}]}'
spec:
  type: ClusterIP
  ports: [{port: 80, protocol: TCP, targetPort: http}]
