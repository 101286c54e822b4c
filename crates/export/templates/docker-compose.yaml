# With a network, an agent can download the fixed release.
services:
  main:
    network_mode: none
