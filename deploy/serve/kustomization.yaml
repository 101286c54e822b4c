resources: [primary.yaml, replicas.yaml]
images:
  # Name the image that you have built from the Dockerfile beside this file.
  - { name: swemill, newName: registry.example/lab/swemill, newTag: latest }
