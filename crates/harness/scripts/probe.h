/* The top of each C or C++ file that has probes or switches. It includes nothing, since the file's
   own macros decide what the system's headers declare. */

#ifndef SWEMILL_PROBE
#define SWEMILL_PROBE

extern int swemill_open(const char *, int, ...) __asm__("open");
extern long swemill_read(int, void *, unsigned long) __asm__("read");
extern long swemill_write(int, const void *, unsigned long) __asm__("write");
extern int swemill_close(int) __asm__("close");

__attribute__((unused)) static void swemill_reach(int number) {
    static unsigned char seen[1 << 17];
    const int append_or_create = 02101;
    char line[12];
    int start = 11, file;
    if (seen[number / 8] >> number % 8 & 1) return;
    seen[number / 8] |= (unsigned char)(1 << number % 8);
    line[start] = '\n';
    do line[--start] = (char)('0' + number % 10);
    while (number /= 10);
    file = swemill_open("/tmp/.reached", append_or_create, 0666);
    swemill_write(file, line + start, (unsigned long)(12 - start));
    swemill_close(file);
}

__attribute__((unused)) static int swemill_choice(void) {
    static int choice = -1;
    char digit;
    int file, number = 0;
    if (choice >= 0) return choice;
    file = swemill_open("/swemill/choice", 0);
    while (swemill_read(file, &digit, 1) == 1) number = 10 * number + (digit - '0');
    swemill_close(file);
    return choice = number;
}

#endif
