-- conversations_unattended gives the same order, and each index is one more page to sync with every reply.
DROP INDEX conversations_by_use;
