# ductus join-file deploy/kubernetes/join.json
# kubectl apply --kustomize deploy/kubernetes
#
# docs/kubernetes.md says what the cluster must have first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - coordinator.yaml
  - workers.yaml
  - service.yaml

labels:
  - pairs:
      app.kubernetes.io/name: ductus
    includeTemplates: true

images:
  - name: ductus
    newName: localhost/ductus # Where you pushed the image.
    newTag: 0.2.0

secretGenerator:
  - name: ductus-join
    files: [join.json, join.json.key]

patches:
  - path: pod.yaml
    target:
      kind: Job
