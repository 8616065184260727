package tabmate.extension;

import java.io.File;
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
                int moduleEnd = folder.lastIndexOf("src/");
                if (moduleEnd > 0 && location.contains("/" + folder.substring(0, moduleEnd))) {
                    return List.of(folder + path);
                }
                found.add(folder + path);
            }
        }
        return found;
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
