name: baihu

services:
  baihu:
    image: baihu:${BAIHU_TARGET:-minimal}
    build:
      context: ..
      target: ${BAIHU_TARGET:-minimal}
    # Inside the container it must listen on every address. The host publishes it on loopback alone.
    command: [daemon, --host, 0.0.0.0, --port, "8080"]
    environment:
      BAIHU_ALLOW_PUBLIC_BIND: "true"
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - state:/workspace
    user: "65534:65534"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    # Above the sandbox's own limits, so that a runaway command meets those first.
    pids_limit: 8192
    mem_limit: 5g
    restart: unless-stopped
    stop_grace_period: 30s
    logging:
      options: { max-size: 10m, max-file: "3" }

volumes:
  state:
