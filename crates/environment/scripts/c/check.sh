# shellcheck shell=bash
# Runs the tests of an Autotools project. The failures come first, with what they have printed, which only Automake's logs have.
cd /opt/swemill/build || exit
make --keep-going --silent check LIBTOOLFLAGS=--silent >/tmp/make.log 2>&1
status=$?
if find . -name test-suite.log -exec sed -En '/^(FAIL|ERROR|XPASS): /,/^(FAIL|ERROR|XPASS) /{/^=+$/!p}' {} + | grep -a .; then
    grep -aE '^(PASS|SKIP|XFAIL|FAIL|ERROR|XPASS): |error: |undefined reference to ' /tmp/make.log
else
    cat /tmp/make.log
fi
exit $status
