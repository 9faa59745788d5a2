# One owner. For another, apply a copy with another namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: baihu
resources:
  - namespace.yaml
  - statefulset.yaml
  - service.yaml
  - networkpolicy.yaml
images:
  # Put the name under which you pushed the image in newName.
  - { name: baihu, newName: baihu, newTag: minimal }
