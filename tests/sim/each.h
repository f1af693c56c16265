/* EACH(f, between, a, b, ...) is f(n, a) between() f(n - 1, b) ..., for up to 22 items. */
#pragma once

#define COMMA() ,
#define NOTHING()

#define EACH(f, between, ...) EACH_OF(EACH_COUNT(__VA_ARGS__))(f, between, __VA_ARGS__)
#define EACH_OF(count) EACH_PASTE(count)
#define EACH_PASTE(count) EACH_##count
#define EACH_COUNT(...)                                                                          \
    EACH_PICK(__VA_ARGS__, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, \
              3, 2, 1, 0)
#define EACH_PICK(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, \
                  _19, _20, _21, _22, count, ...)                                                  \
    count

#define EACH_1(f, between, item) f(1, item)
#define EACH_2(f, between, item, ...) f(2, item) between() EACH_1(f, between, __VA_ARGS__)
#define EACH_3(f, between, item, ...) f(3, item) between() EACH_2(f, between, __VA_ARGS__)
#define EACH_4(f, between, item, ...) f(4, item) between() EACH_3(f, between, __VA_ARGS__)
#define EACH_5(f, between, item, ...) f(5, item) between() EACH_4(f, between, __VA_ARGS__)
#define EACH_6(f, between, item, ...) f(6, item) between() EACH_5(f, between, __VA_ARGS__)
#define EACH_7(f, between, item, ...) f(7, item) between() EACH_6(f, between, __VA_ARGS__)
#define EACH_8(f, between, item, ...) f(8, item) between() EACH_7(f, between, __VA_ARGS__)
#define EACH_9(f, between, item, ...) f(9, item) between() EACH_8(f, between, __VA_ARGS__)
#define EACH_10(f, between, item, ...) f(10, item) between() EACH_9(f, between, __VA_ARGS__)
#define EACH_11(f, between, item, ...) f(11, item) between() EACH_10(f, between, __VA_ARGS__)
#define EACH_12(f, between, item, ...) f(12, item) between() EACH_11(f, between, __VA_ARGS__)
#define EACH_13(f, between, item, ...) f(13, item) between() EACH_12(f, between, __VA_ARGS__)
#define EACH_14(f, between, item, ...) f(14, item) between() EACH_13(f, between, __VA_ARGS__)
#define EACH_15(f, between, item, ...) f(15, item) between() EACH_14(f, between, __VA_ARGS__)
#define EACH_16(f, between, item, ...) f(16, item) between() EACH_15(f, between, __VA_ARGS__)
#define EACH_17(f, between, item, ...) f(17, item) between() EACH_16(f, between, __VA_ARGS__)
#define EACH_18(f, between, item, ...) f(18, item) between() EACH_17(f, between, __VA_ARGS__)
#define EACH_19(f, between, item, ...) f(19, item) between() EACH_18(f, between, __VA_ARGS__)
#define EACH_20(f, between, item, ...) f(20, item) between() EACH_19(f, between, __VA_ARGS__)
#define EACH_21(f, between, item, ...) f(21, item) between() EACH_20(f, between, __VA_ARGS__)
#define EACH_22(f, between, item, ...) f(22, item) between() EACH_21(f, between, __VA_ARGS__)
