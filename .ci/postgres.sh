# Source this in bash. It starts a scratch cluster of Debian's PostgreSQL, installing it if need be,
# exports NODGATE_TEST_POSTGRES, and removes the cluster when the shell exits.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    postgres_sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $postgres_sudo apt-get update -qq
    $postgres_sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql >/dev/null
fi

postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_dir=$(mktemp -d /tmp/nodgate-pg-XXXXXX)
postgres_as=()
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root.
    chown postgres: "$postgres_dir"
    postgres_as=(runuser -u postgres --)
fi

postgres_run() {
    (cd "$postgres_dir" && "${postgres_as[@]}" "$postgres_bin/$1" -D data "${@:2}" >/dev/null)
}
trap 'postgres_run pg_ctl stop --mode=immediate || true; rm -rf "$postgres_dir"' EXIT

# Its only door is a socket in a private folder. Its locale does not sort by bytes, like most in use.
postgres_run initdb --username=nodgate --auth=trust --encoding=UTF8 --locale=C \
    --locale-provider=icu --icu-locale=en-US --no-sync
postgres_run pg_ctl start --wait --log=log \
    -o "-c listen_addresses='' -c unix_socket_directories=$postgres_dir -c fsync=off -c max_connections=300"
export NODGATE_TEST_POSTGRES="postgresql://nodgate@/postgres?host=$postgres_dir"
