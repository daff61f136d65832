import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A line of a scenario: {@code step NAME OPERATION INPUT... OPTION=NUMBER...}. */
record Step(String name, String operation, List<String> inputs, Map<String, Long> options) {
    static Step parse(String[] words) {
        List<String> rest = Arrays.asList(words).subList(3, words.length);
        Map<String, Long> options = new HashMap<>();
        for (String word : rest) {
            String[] pair = word.split("=");
            if (pair.length == 2) options.put(pair[0], Long.parseLong(pair[1]));
        }
        return new Step(
                words[1], words[2], rest.stream().filter(w -> !w.contains("=")).toList(), options);
    }

    long get(String option) {
        return options.getOrDefault(option, 0L);
    }

    boolean on(String option) {
        return get(option) != 0;
    }

    boolean has(String option) {
        return options.containsKey(option);
    }
}
