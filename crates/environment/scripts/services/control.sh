#!/bin/bash
# Usage: control start|save
# Servers work on a copy of the saved state, which lasts as long as the sandbox.
set -eu
own=/opt/swemill/services
bin=/opt/swemill/toolchain/bin
data=/tmp/.swemill/services
declare -A programs=([postgresql]=postgres [mysql]=mysqld [redis]=redis-server)

listens() {
    (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null
}

# Usage: signal NAME
# Fails if no process of the server is left.
signal() {
    local process program status=1
    for process in /proc/[0-9]*; do
        # One that has ended keeps its name, and has no command line.
        if read -r program <"$process/comm" && [ "$program" = "${programs[$name]}" ] &&
            read -r -N1 _ <"$process/cmdline" && kill "-$1" "${process#/proc/}"; then
            status=0
        fi
    done 2>/dev/null
    return "$status"
}

serve() {
    case $name in
    postgresql)
        rm -f "$data/$name/postmaster.pid" "/tmp/.s.PGSQL.$port.lock"
        [ "$EUID" != 0 ] || export LD_PRELOAD=$own/not_root.so
        LOCPATH=$own/locales exec "$bin/postgres" -D "$data/$name" -p "$port" -k /tmp -c fsync=off -c full_page_writes=off \
            -c shared_buffers=32MB -c dynamic_shared_memory_type=mmap
        ;;
    mysql)
        rm -f /tmp/mysql.sock.lock
        exec "$bin/mysqld" --no-defaults --user=root --datadir="$data/$name" --port="$port" \
            --bind-address=127.0.0.1 --socket=/tmp/mysql.sock --skip-mysqlx --skip-log-bin \
            --skip-performance-schema --innodb-redo-log-capacity=8M --innodb-flush-method=nosync \
            --skip-innodb-doublewrite --skip-innodb-use-native-aio --loose-mysql-native-password=ON
        ;;
    redis)
        exec "$bin/redis-server" --port "$port" --bind 127.0.0.1 -::1 --dir "$data/$name" --save '' \
            --appendonly yes --appendfsync always
        ;;
    esac
}

# A server that has just been killed can still hold its port, so it has to answer.
is_ready() {
    case $name in
    postgresql) listens && "$bin/pg_isready" -q -h 127.0.0.1 -p "$port" -U postgres ;;
    mysql) (read -r -N1 _ <"/dev/tcp/127.0.0.1/$port") ;;
    redis) [ "$("$bin/redis-cli" -p "$port" ping)" = PONG ] ;;
    esac 2>/dev/null
}

start() {
    if [ -d "$data/$name" ] && is_ready; then
        return
    fi
    # In an exported image, the server of an agent or of an earlier run can be left.
    for _ in {1..250}; do
        signal KILL || listens || break
        sleep 0.02
    done
    if listens; then
        echo "The port of the service $name is taken."
        exit 1
    elif [ ! -d "$data/$name" ]; then
        mkdir -p "$data"
        tar --extract --no-same-owner --file="$own/$name.tar" --directory="$data"
    fi
    # A group of its own, so that it outlives the command that started it wherever it may.
    set -m
    (cd / && serve) >"$data/$name.log" 2>&1 &
    set +m
    until is_ready; do
        if ! kill -0 $! 2>/dev/null; then
            echo "The service $name did not start:"
            tail "$data/$name.log"
            exit 1
        fi
        sleep 0.02
    done
}

save() {
    case $name in
    postgresql) kill -INT "$(head -1 "$data/$name/postmaster.pid")" ;;
    *) signal TERM ;;
    esac
    while signal 0; do sleep 0.05; done
    tar --create --sparse --file="$own/$name.tar" --directory="$data" "$name"
}

while read -r -u 9 name port; do
    case $1 in
    start) start 9<&- ;;
    save) save ;;
    esac
done 9<"$own/ports"
