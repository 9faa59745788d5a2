echo $1 >>node_modules/ledger
