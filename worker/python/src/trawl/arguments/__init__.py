"""Which of the program's own flags set its training loader, so that the advice can use them."""
