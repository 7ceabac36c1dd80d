/* Names an array type, so that braces can follow. */
template <class Type> using kernlift_literal = Type;
