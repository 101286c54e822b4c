#!/bin/bash
# Prints the options with which a test program reports each test of its Ginkgo or gocheck suite.
# A program refuses the options of a framework that it lacks.
found=$(LC_ALL=C grep -aoF -e 'onsi/ginkgo/v2.RunSpecs' -e 'onsi/ginkgo.RunSpecs' \
    -e '%sreportFile' -e 'gocheck.vv' "$1")
if [[ $found == *v2.RunSpecs* ]]; then
    echo -ginkgo.seed=1 -ginkgo.junit-report=/dev/stdout
elif [[ $found == *ginkgo.RunSpecs* && $found == *reportFile* ]]; then
    echo -ginkgo.seed=1 -ginkgo.reportFile=/dev/stdout
fi
if [[ $found == *gocheck* ]]; then
    echo -gocheck.v
fi
