#!/bin/bash
if [ -s /swemill/lock ] && [ ! -e Cargo.lock ]; then
    cat /swemill/lock >Cargo.lock
fi
