#!/bin/bash
# Starts the services that are not running. Each bash of an agent reads this file first, as BASH_ENV.
BASH_ENV='' /opt/swemill/services/control start </dev/null >&2
