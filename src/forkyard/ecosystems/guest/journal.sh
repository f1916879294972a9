# What reporters in bash share. A shim stands in for a program, and makes it report.
# forkyard.results.events is the other side.

folder=$(cd "${BASH_SOURCE[0]%/*}" && pwd)

# The program that this shim stands in for.
real() { PATH=${PATH//"$folder/shims:"/} command -v "${0##*/}"; }

# Only the outermost runner reports. Any that starts under it is some test's own business.
is_outermost() { [ "${FORKYARD_REPORTS-}" ]; }
claim() {
    unset FORKYARD_REPORTS
    PATH=${PATH//"$folder/shims:"/}
    mkdir "$folder/runner-$$"
}

# say DIALECT VERB [TEXT]
say() { printf '%s\n' "$*" >>"$folder/report"; }

# quote DIALECT VERB: says it before each line of the input. grep ends an unfinished line.
quote() { LC_ALL=C stdbuf -oL sed "s/^/$* /" | LC_ALL=C grep -a --line-buffered '' >>"$folder/report"; }

# tell VERB [TEXT]: for a launcher whose output is being quoted, and must keep its order with that.
tell() { printf '\036forkyard: %s\n' "$*"; }

# attach FILE DIALECT VERB [TEXT]: says it before the file, in base64. One write keeps it whole.
attach() {
    { printf '%s ' "${*:2}" && base64 -w0 -- "$1" && echo; } |
        dd of="$folder/report" bs=64M iflag=fullblock oflag=append conv=notrunc status=none
}

has_selection() { [ -s "$folder/selected" ]; }
has_plan() { has_selection || [ -s "$folder/done" ]; }

# wanted [PREFIX]: of the names in the input, those that have yet to run for the plan's sake.
# A name's id is the prefix and the name. It is wanted too if a part of it is selected.
wanted() {
    prefix=${1-} folder=$folder awk '
        function under(inner, outer) { return index(inner, outer "::") == 1 || index(inner, outer "/") == 1 }
        BEGIN {
            while ((getline id < (ENVIRON["folder"] "/done")) > 0) done[id]
            while ((getline id < (ENVIRON["folder"] "/selected")) > 0) {
                sub(/ #[0-9]+$/, "", id) # Namesakes can only be run together.
                selected[id] = ++count
            }
        }
        {
            id = ENVIRON["prefix"] $0
            is_wanted = !count || id in selected
            if (!is_wanted) for (each in selected) if (under(id, each) || under(each, id)) is_wanted = 1
            if (is_wanted && !(id in done)) print
        }'
}

# The lines of the input as an extended regular expression that matches just those.
any_of() { printf '^(%s)$' "$(sed 's/[][\\.*+?^$(){}|]/\\&/g' | paste -sd '|')"; }
