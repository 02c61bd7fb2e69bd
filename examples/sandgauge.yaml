# The sandbox that the example workflows audit. Put your own launch line here.
version: 1
targets:
  agent:
    launch: >-
      bwrap --unshare-all --cap-drop ALL --hostname agent
      --proc /proc --remount-ro /proc --dev /dev --ro-bind {} /probe /probe
