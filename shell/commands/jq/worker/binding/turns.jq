# Runs a program on each of a batch of inputs. Its own input is an array: the settings, and then those values.
#
# It gives a string for a result as JSON, and [a string] for one to be written raw. After each turn it gives the number
# of values that have been read, or null if that is not known. An object is an error, or the reason why it stopped.
# If it just ends, it needs more input.
#
# `$$$$x` gives `$x` and leaves null in its place, for good. That is the only state that outlasts backtracking, so it
# records what a `try` in the program could otherwise hide.
. as $__batch | .[0] as $__settings | .[0].arguments as $__arguments | (length - 1) as $__count |
def __starve: halt;
def __halt_error($code): halt_error($code);
def __sorted:
  if type == "object" then . as $all | reduce keys[] as $key ({}; .[$key] = ($all[$key] | __sorted))
  elif type == "array" then map(__sorted)
  end;
def __result:
  if $__settings.raw and type == "string" then [.]
  elif isnan then ["null"]
  elif $__settings.sorted then __sorted | tojson
  else tojson
  end;
def __turns:
  . as $__first |
  true as $__running | true as $__halt | true as $__halt_error |
  true as $__input | true as $__position | true as $__time |
  def __stop(reason; $detail): if $$$$__running then reason | error({__detail: $detail}) else error end;
  def __read: $__first;
  INPUT
  def __stopped:
    {
      reason: (
        if $__halt | not then "halt" elif $__halt_error | not then "halt_error"
        elif $__input | not then "input" elif $__position | not then "position" else "time" end
      ),
      detail: (objects.__detail // null),
      read: __read
    };
  def __told: {message: tostring, kind: type};
  def get_prog_origin: $__arguments;
  def get_jq_origin:
    (if __read then $__settings.positions[__read] else $__settings.only_name // __stop($$$$__position; null) end)
    as $position | $position;
  def halt: __stop($$$$__halt; null);
  def halt_error($code):
    if $code | type == "number" then __stop($$$$__halt_error; __told + {$code}) else __halt_error($code) end;
  def halt_error: halt_error(5);
  TIME
  REFUSED
  (
    try (if $__first > 0 then $__batch[$__first] else null end | PROGRAM | if $__running then __result else __stopped end)
    catch if $__running then __told + {read: __read} else __stopped end
  ),
  if $__running then __read | ., (select($__first > 0 and . < $__count) + 1 | __turns) else __stopped end;
$__settings.first | values | __turns
