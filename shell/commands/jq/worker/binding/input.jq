# `input` and `inputs`. Each call of `input` uses up one of a row of variables, which is how they are counted.
# How far `inputs` has got is known only before it starts and after it ends.
COUNTER
true as $__before_inputs | true as $__before_end |
def __read: if $__before_end | not then $__count + 1 elif $__before_inputs then $__first + __counted else null end;
def __at_end:
  $$$$__before_end |
  if $__settings.parse_error then __stop($$$$__input; $__settings.parse_error | {message: ., kind: type})
  elif $__settings.final then empty
  else __starve
  end;
def __known: __read // __stop($$$$__input; null);
def input:
  if __known >= $__count then __at_end, error("break")
  elif __count_one then $__batch[__read]
  else __stop($$$$__input; null)
  end;
def inputs: __known as $read | $$$$__before_inputs | $__batch[range($read + 1; $__count + 1)], __at_end;
