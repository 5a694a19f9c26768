/* utf8.h - users' text, for places that take only UTF-8. */
#pragma once

/* Puts a question mark in place of each byte that is no part of a character. Returns text. */
char *utf8_repair(char *text);
