# yaml-language-server: $schema=scenario.schema.json
description: Every pair that can run, unshaped. The budget keeps slow signatures from holding it up.
kems: all
sigs: all
budget: 50 ms
min_n: 3
n: 100
