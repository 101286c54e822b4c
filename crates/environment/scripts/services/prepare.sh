#!/bin/bash
# Usage: prepare SERVICE PORT USER PASSWORD [DATABASE...]
# Makes a server's first state. USER and PASSWORD can be empty.
set -eu
name=$1 port=$2 user=$3 password=$4
shift 4
own=/opt/swemill/services
data=/tmp/.swemill/services/$name
mkdir -p "$own" "$data"
cp /swemill/{start,control} "$own"
echo "$name $port" >>"$own/ports"

case $name in
postgresql)
    # Projects name the locale of PostgreSQL's own image, which few bases have.
    mkdir -p "$own/locales"
    ln -s /usr/lib/locale/C.utf8 "$own/locales/en_US.utf8"
    PATH=$COMPILER/bin:$PATH gcc -shared -fPIC -nostdlib -o "$own/not_root.so" /swemill/not_root.c
    (
        [ "$EUID" != 0 ] || export LD_PRELOAD=$own/not_root.so
        initdb --no-sync --auth=trust --username=postgres --encoding=UTF8 --locale=C.UTF-8 --wal-segsize=1 "$data"
    )
    "$own/control" start
    # A client that is given no user or database takes the name of the system's user.
    for role in $(printf '%s\n' root "$user" | sort -u | grep -vx postgres); do
        echo "CREATE ROLE \"$role\" SUPERUSER CREATEDB CREATEROLE LOGIN PASSWORD '$password';"
    done >/tmp/create.sql
    printf '%s\n' root "$user" "$@" | sort -u | grep -vxE 'postgres|' | sed 's/.*/CREATE DATABASE "&";/' >>/tmp/create.sql
    psql --quiet --set=ON_ERROR_STOP=1 --host=127.0.0.1 --port="$port" --username=postgres --file=/tmp/create.sql
    ;;
mysql)
    mysqld --no-defaults --initialize-insecure --user=root --datadir="$data" \
        --innodb-redo-log-capacity=8M --skip-innodb-use-native-aio
    "$own/control" start
    {
        for database; do echo "CREATE DATABASE IF NOT EXISTS \`$database\`;"; done
        if [ "${user:-root}" != root ]; then
            echo "CREATE USER '$user'@'%' IDENTIFIED BY '$password'; GRANT ALL ON *.* TO '$user'@'%' WITH GRANT OPTION;"
        fi
        echo "ALTER USER 'root'@'localhost' IDENTIFIED BY '$password';"
    } | mysql --no-defaults --socket=/tmp/mysql.sock --user=root
    ;;
esac
