package tabmate.extension;

import java.io.File;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The source files under the folder in which the command was run. */
final class Sources {
    static final List<String> LANGUAGES = List.of(".java", ".kt", ".groovy", ".scala");

    private static final Set<String> FOLDERS = Set.of("java", "kotlin", "groovy", "scala");
    private static final Set<String> PASSED_OVER = Set.of("node_modules", "target", "build", "out");
    private static final int DEEPEST_MODULE = 4;

    private final Path root;
    private final List<String> folders = new ArrayList<>(List.of("")); // in which packages begin
    private final Map<String, List<String>> foldersByPackage = new ConcurrentHashMap<>();

    Sources(Path root) {
        this.root = root;
        findFolders("", 0);
    }

    /**
     * The paths from the root of the files that end as `com/shop/Cart.java` does. Of several, that of the module in
     * which the class was built, if its `location` shows that.
     */
    List<String> find(String path, String location) {
        List<String> found = new ArrayList<>();
        for (String folder : foldersWith(path.substring(0, path.lastIndexOf('/') + 1))) {
            if (file(folder + path).isFile()) {
                found.add(folder + path);
            }
        }
        return found.size() > 1 ? builtAt(location, found, path) : found;
    }

    /** Modules nest, and may be named as a folder above the root is, so the longest whole path decides. */
    private List<String> builtAt(String location, List<String> files, String path) {
        String place = decoded(location);
        List<String> best = files;
        int longest = 0;
        for (String one : files) {
            int moduleEnd = one.lastIndexOf("src/", one.length() - path.length() - 1);
            if (moduleEnd > longest && place.contains(file(one.substring(0, moduleEnd)).getPath() + "/")) {
                best = List.of(one);
                longest = moduleEnd;
            }
        }
        return best;
    }

    private static String decoded(String location) {
        try {
            return URLDecoder.decode(location.replace("+", "%2B"), StandardCharsets.UTF_8);
        } catch (IllegalArgumentException error) { // not each class loader escapes its paths
            return location;
        }
    }

    // No lambdas here: this runs while a class is being loaded.
    private List<String> foldersWith(String packagePath) {
        List<String> found = foldersByPackage.get(packagePath);
        if (found == null) {
            found = new ArrayList<>();
            for (String folder : folders) {
                if (file(folder + packagePath).isDirectory()) {
                    found.add(folder);
                }
            }
            foldersByPackage.put(packagePath, found);
        }
        return found;
    }

    private void findFolders(String module, int depth) {
        for (String name : foldersIn(module)) {
            if (name.equals("src")) {
                folders.add(module + "src/");
                for (String set : foldersIn(module + "src/")) {
                    String parent = module + "src/" + set + "/";
                    foldersIn(parent).stream().filter(FOLDERS::contains)
                        .forEach(one -> folders.add(parent + one + "/"));
                }
            } else if (depth < DEEPEST_MODULE && !name.startsWith(".") && !PASSED_OVER.contains(name)) {
                findFolders(module + name + "/", depth + 1);
            }
        }
    }

    private List<String> foldersIn(String folder) {
        String[] names = file(folder).list((parent, name) -> new File(parent, name).isDirectory());
        return names == null ? List.of() : List.of(names);
    }

    private File file(String path) {
        return new File(root.toFile(), path);
    }
}
