import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Says what Java's regular expressions do, for test_regex.py. Each line of input has a pattern, a text and a
 * replacement, in base64. Each line of output is JSON: null for a bad pattern, or else the results.
 */
public class Regex {
    static String quote(String text) {
        if (text == null) return "null";
        return text.chars().mapToObj(c -> String.format("\\u%04x", c)).collect(Collectors.joining("", "\"", "\""));
    }

    static String list(List<String> texts) {
        return texts.stream().map(Regex::quote).collect(Collectors.joining(",", "[", "]"));
    }

    static String findAll(Pattern pattern, String text, int group) {
        Matcher matcher = pattern.matcher(text);
        if (group > matcher.groupCount()) return "null";
        List<String> found = new ArrayList<>();
        while (matcher.find()) found.add(matcher.group(group));
        return list(found);
    }

    static String replace(Pattern pattern, String text, String replacement) {
        try {
            return quote(pattern.matcher(text).replaceAll(replacement));
        } catch (IllegalArgumentException | IndexOutOfBoundsException bad) {
            return "null";
        }
    }

    /** Empty pieces at the end are kept, unless the pattern matches an empty text or the last match is empty. */
    static String split(Pattern pattern, String text) {
        if (pattern.matcher("").matches()) return list(List.of(pattern.split(text)));
        List<String> pieces = List.of(pattern.split(text, -1));
        boolean endsEmpty = pattern.matcher(text).results().anyMatch(match -> match.start() == text.length());
        return list(pieces.subList(0, pieces.size() - (endsEmpty ? 1 : 0)));
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        StringBuilder out = new StringBuilder();
        for (String line; (line = in.readLine()) != null; out.append('\n')) {
            String[] f = line.split(",", -1);
            for (int i = 0; i < f.length; i++) f[i] = new String(Base64.getDecoder().decode(f[i]), StandardCharsets.UTF_8);
            try {
                Pattern p = Pattern.compile(f[0]);
                out.append(List.of(findAll(p, f[1], 0), findAll(p, f[1], 1), replace(p, f[1], f[2]), split(p, f[1])));
            } catch (RuntimeException bad) {
                out.append("null");
            }
        }
        System.out.print(out);
    }
}
