# The project's own tests, each program that takes no arguments behind the launcher.
function(add_test name program)
  set(words "")
  if(ARGC EQUAL 2 AND EXISTS "${program}")
    set(words "env [=====[FORKYARD_TEST=${name}]=====] [[$ENV{FORKYARD_LAUNCHER}]]")
  endif()
  math(EXPR last "${ARGC} - 1")
  foreach(n RANGE 1 ${last})
    string(APPEND words " [=====[${ARGV${n}}]=====]")
  endforeach()
  cmake_language(EVAL CODE "_add_test([=====[${name}]=====] ${words})")
endfunction()

subdirs("$ENV{FORKYARD_BUILD}")
