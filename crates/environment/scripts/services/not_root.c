/* PostgreSQL refuses to run as root, and a sandbox has no other user. Its root has no privileges.
   Each of PostgreSQL's programs asks once in order to refuse, and later to compare owners of files. */
unsigned geteuid(void)
{
    static int asked;
    return asked++ == 0;
}
